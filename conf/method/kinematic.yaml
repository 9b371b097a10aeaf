name: kinematic
