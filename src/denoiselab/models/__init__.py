"""The papers' equations, one file per family. They know no Hydra, Lightning or MLflow."""
