"""The data module, optimisers and callbacks. They work under any Trainer."""
