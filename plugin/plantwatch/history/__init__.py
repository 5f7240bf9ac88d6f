"""Reading recorded history."""
