name: shift
