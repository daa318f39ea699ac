"""What every case lowers to: named inputs and a straight line of steps."""
