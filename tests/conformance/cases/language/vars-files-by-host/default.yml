{who: default, next: more}
