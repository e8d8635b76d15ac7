//! Where a profile came from.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use hprofrs_model::format::SCRATCH_PREFIX;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The file that was opened, or `-`.
    pub path: PathBuf,
    /// Always of the form `container_...`, in ASCII letters, digits and `_`, so it is safe in a file name.
    pub container: Option<String>,
    /// `host_port` or `host:port`.
    pub node: Option<String>,
    /// The name of the log inside `path`, as that file spells it.
    pub log: Option<String>,
    /// How many profiles came before this one in the same file or log.
    pub index: usize,
    /// The file was given by name, and not found in a folder or an archive.
    pub was_given: bool,
}

impl Origin {
    /// A node keeps each log in a folder named for its container, and `yarn logs -out` so names its files.
    pub(crate) fn of_file(path: &Path) -> Self {
        let names = [path.file_name(), path.parent().and_then(Path::file_name)];
        let container = names.into_iter().flatten().find_map(|name| container_id(name.to_str()?));
        Self { path: path.to_owned(), container, ..Self::default() }
    }

    /// A member of an archive is named as if that were a folder.
    pub(crate) fn of_member(&self, name: &str) -> Self {
        let parts = name.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."));
        let name = Vec::from_iter(parts).join("/");
        if let Some(log) = &self.log {
            return Self { log: Some(format!("{log}/{name}")), ..self.clone() };
        }
        let mut path = self.path.clone().into_os_string();
        path.extend(["/", &name].map(std::ffi::OsStr::new));
        let member = Self::of_file(Path::new(&path));
        Self { container: member.container.clone().or(self.container.clone()), ..member }
    }

    /// The user meant this very profile.
    pub(crate) fn is_named(&self) -> bool {
        self.was_given && self.log.is_none()
    }

    /// What a kill has left of a rewrite, or in the folder of the JVM's dumper. The profile beside it is whole.
    pub(crate) fn is_stray_scratch(&self) -> bool {
        let mut file_and_folder = self.log.as_deref().map_or(&*self.path, Path::new).iter().rev().take(2);
        !self.is_named()
            && file_and_folder.any(|name| name.as_encoded_bytes().starts_with(SCRATCH_PREFIX.as_bytes()))
    }

    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    pub(crate) fn host(&self) -> Option<&str> {
        let node = self.node.as_deref()?;
        Some(node.rsplit_once(['_', ':']).map_or(node, |(host, _port)| host))
    }

    /// About what a copy of it takes.
    pub(crate) fn heap_bytes(&self) -> u64 {
        let names: usize =
            [&self.container, &self.node, &self.log].into_iter().flatten().map(String::len).sum();
        (size_of::<Self>() + self.path.as_os_str().len() + names) as u64
    }

    /// Equal for every copy of a container's log, wherever it was found.
    pub(crate) fn log_key(&self) -> Option<String> {
        let log = self.log.as_deref().or(self.path.file_name().and_then(|name| name.to_str()))?;
        Some(format!("{}/{log}/{}", self.container.as_ref()?, self.index))
    }
}

/// The text, if it is `container_[eEPOCH_]TIME_APPLICATION_ATTEMPT_NUMBER`.
pub(crate) fn container_id(text: &str) -> Option<String> {
    let numbers = text.strip_prefix("container_")?;
    let numbers = numbers.strip_prefix('e').unwrap_or(numbers);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    (text.len() <= 100 && numbers.split('_').all(is_number)).then(|| text.to_owned())
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_stdin() { f.write_str("standard input") } else { self.path.display().fmt(f) }?;
        match (&self.log, &self.container) {
            (Some(log), Some(container)) => write!(f, " ({log} of {container})")?,
            (Some(log), None) => write!(f, " ({log})")?,
            (None, _) => {}
        }
        if self.index > 0 { write!(f, ", profile {}", self.index + 1) } else { Ok(()) }
    }
}
