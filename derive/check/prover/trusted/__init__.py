"""What `proved` rests on."""
