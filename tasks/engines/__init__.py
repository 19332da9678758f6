"""The engines that run the queries of operations. Each passes its rows to the activity's transaction."""
