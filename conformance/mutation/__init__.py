"""Measures the conformance suite on Stryker's mutants of the JavaScript implementation."""
