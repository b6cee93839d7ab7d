# No discriminator: the generator trains on its other losses. critic=null means the same.
name: null
