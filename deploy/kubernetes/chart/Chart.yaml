apiVersion: v2
name: aftercommit
description: The Aftercommit sidecar, as templates to include, a standalone relay, or injection by annotation.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
