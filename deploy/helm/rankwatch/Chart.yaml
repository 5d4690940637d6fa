apiVersion: v2
name: rankwatch
description: Prometheus exporter for distributed training and HPC results
type: application
version: 0.1.0
appVersion: "0.1.0"
