"""The LightningModules. They work under any Trainer."""
