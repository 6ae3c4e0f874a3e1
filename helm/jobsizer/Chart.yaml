apiVersion: v2
name: jobsizer
description: Right-sizes HTCondor and DIRAC jobs from their completion records, on Apache Kafka
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
