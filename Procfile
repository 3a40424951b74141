web: trajforge dashboard --public --port $PORT
