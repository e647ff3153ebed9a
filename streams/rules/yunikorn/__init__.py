"""The rules of YuniKorn's Kubernetes shim."""
