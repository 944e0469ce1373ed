"""Records a workspace's trials in MLflow."""
