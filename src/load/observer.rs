//! Progress callbacks. The command line prints them, and the library ignores them.

pub trait Observer: Sync {
    fn note(&self, _message: &str) {}

    fn warn(&self, _message: &str) {}

    /// Calls `work` once. It may take a while.
    fn during(&self, _label: &str, work: &mut dyn FnMut()) {
        work();
    }
}

impl dyn Observer {
    pub fn working<T>(&self, label: &str, work: impl FnOnce() -> T) -> T {
        let (mut work, mut result) = (Some(work), None);
        self.during(label, &mut || result = work.take().map(|work| work()));
        result.expect("an observer calls the work once")
    }
}

pub struct Silent;

impl Observer for Silent {}
