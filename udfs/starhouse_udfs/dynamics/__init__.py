"""The structure, internal kinematics and Galactic orbit of a star cluster."""
