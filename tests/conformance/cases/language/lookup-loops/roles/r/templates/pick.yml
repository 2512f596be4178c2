role template {{ inventory_hostname }}
