"""What must happen: the contract's model, its selectors, and the engine that drives its rules."""
