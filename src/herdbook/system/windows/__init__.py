"""What Windows does in another way. Only `system/` imports these modules, and only there."""
