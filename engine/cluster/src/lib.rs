//! Running statements on workers. Not built yet: so far the crate only fixes the versions and features of its dependencies.
