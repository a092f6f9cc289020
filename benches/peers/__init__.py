"""Peers other than PyTorch. Each `bench` takes a workload and PyTorch's inputs for it."""
