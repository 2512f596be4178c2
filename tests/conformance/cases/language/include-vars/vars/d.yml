d: {y: 2}
lazy: "{{ inventory_hostname }}"
