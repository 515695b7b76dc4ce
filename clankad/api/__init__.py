"""REST and WebSocket adapters, and who may call them."""
