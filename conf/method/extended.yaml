name: extended
