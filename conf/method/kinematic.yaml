name: kinematic
scale: null # match the speakers' ranges; 1 keeps speeds in mm/s
