# Add with a second -f. It is a file of its own because it fails without the NVIDIA Container Toolkit.
services:
  sensors:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, utility]}
