//! Why a session should run.

spelled_enum! {
    /// A reason to run. All but the last are durable.
    pub enum Cause {
        /// Its named session has `mode = "always"`.
        Always = "always",
        /// It is pinned.
        Pin = "pin",
        /// It owns work that is ready or in progress.
        Work = "work",
        /// Something that should run depends on its agent config.
        Dependency = "dependency",
        /// A wake, attach, creation or inbound event that has not been served.
        OneShot = "one-shot",
    }
}
