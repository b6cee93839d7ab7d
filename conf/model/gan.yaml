name: gan # its settings are the top-level keys generator, critic, n_critic, loss and so on
