"""Decodes the parts of Kubernetes objects that several collectors share."""
