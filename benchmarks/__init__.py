"""speechmce beside its peers. Each other module but `harness` has a `rows()` generator."""
