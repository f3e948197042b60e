//! `dev`, which changes the defaults of some keys and nothing else.

use super::Config;

/// What decides the value of a key that is not set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Defaults {
    /// It overrides a file's `dev`.
    pub dev: Option<bool>,
    /// There, whoever sends the calls can also answer the questions.
    pub is_over_http: bool,
}

impl Defaults {
    pub fn config(self) -> Config {
        self.fill(Config::default(), |_| false)
    }

    /// Gives its default to each key that is not set. `is_set` is given the tables that lead to the key.
    pub(super) fn fill(self, mut config: Config, is_set: impl Fn(&[&str]) -> bool) -> Config {
        if self.dev != Some(true) {
            return config;
        }
        if !is_set(&["host_programs"]) {
            config.host_programs = vec!["*".into()];
        }
        if !is_set(&["max_jobs"]) {
            config.max_jobs = 16;
        }
        config.max_timeout_seconds.get_or_insert(3600.0);
        config.toolchains |= !is_set(&["toolchains"]);
        config.ask_for_access |= !is_set(&["ask_for_access"]) && !self.is_over_http;
        config.sandbox.loopback |= !is_set(&["sandbox", "loopback"]);
        config
    }
}

impl Config {
    /// The defaults of `--dev`. To serve it over HTTP as `--dev` would, turn `ask_for_access` off.
    pub fn dev() -> Self {
        Defaults { dev: Some(true), is_over_http: false }.config()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The six keys that `dev` changes, as a file with this text leaves them.
    fn keys(text: &str, dev: Option<bool>, is_over_http: bool) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let it = Config::load_over(file.path(), Defaults { dev, is_over_http }).unwrap();
        let switches = [it.toolchains, it.sandbox.loopback, it.ask_for_access];
        format!("{:?} {switches:?} {} {:?}", it.host_programs, it.max_jobs, it.max_timeout_seconds)
    }

    #[test]
    fn dev_changes_only_the_keys_that_are_not_set() {
        let (plain, dev) =
            ("[] [false, false, false] 0 None", r#"["*"] [true, true, true] 16 Some(3600.0)"#);
        assert_eq!([keys("", None, false), keys("dev = true", Some(false), false)], [plain; 2]);
        assert_eq!(
            [keys("dev = true", None, false), keys("dev = false", Some(true), false)],
            [dev; 2]
        );
        let set = "host_programs = []\ntoolchains = false\nask_for_access = false\nmax_jobs = 0\n\
                   max_timeout_seconds = 5\nsandbox.loopback = false";
        assert_eq!(keys(set, Some(true), false), "[] [false, false, false] 0 Some(5.0)");
        assert_eq!(
            keys("[sandbox]\nloopback = true", None, false),
            "[] [false, true, false] 0 None"
        );
    }

    #[test]
    fn over_http_it_asks_only_if_told_to() {
        assert!(keys("dev = true", None, true).contains("[true, true, false]"));
        assert!(
            keys("dev = true\nask_for_access = true", None, true).contains("[true, true, true]")
        );
    }
}
