"""The engines that run the queries of operations. All hand their rows to the activity's transaction."""
