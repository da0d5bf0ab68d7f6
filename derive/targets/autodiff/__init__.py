"""What the targets for libraries with automatic differentiation share."""
