{who: own, next: more}
