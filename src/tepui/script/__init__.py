"""Internal: .shader_test files."""
