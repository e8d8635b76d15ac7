//! Sees the system as the JVM does, and with no more rights than it has.
//!
//! Linux keeps credentials, the root folder and namespaces for each thread. So a thread takes on the JVM's,
//! and they end with it. Nothing that the JVM's user has planted can then turn root's rights against others.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::{io, panic, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Gid, Uid, chroot, fchdir, getegid, geteuid};
use rustix::thread::{
    CapabilitySet, UnshareFlags, capabilities, move_into_link_name_space, set_capabilities,
    set_thread_groups, set_thread_res_gid, set_thread_res_uid, unshare_unsafe,
};

use super::jvm::{Jvm, Kind, user_name};

pub struct View {
    /// The way to the JVM's root folder from this thread.
    root: PathBuf,
    /// The same for the user, whose shell is outside.
    shown_root: PathBuf,
}

impl View {
    pub fn enter<T: Send>(jvm: &Jvm, work: impl FnOnce(&Self) -> Result<T> + Send) -> Result<T> {
        on_own_thread(|| {
            let view = Self::of(jvm)?;
            take_credentials(jvm)?;
            shed_capabilities(jvm).context("cannot give up root's capabilities")?;
            work(&view)
        })
    }

    fn of(jvm: &Jvm) -> Result<Self> {
        let pid = jvm.process.pid;
        let follow =
            |link| jvm.process.follow(link).with_context(|| format!("cannot open /proc/{pid}/{link}"));
        // OpenJ9 is woken by a semaphore, and answers over loopback.
        for link in ["ns/ipc", "ns/net"].into_iter().filter(|_| jvm.kind == Kind::OpenJ9) {
            if let (namespace, false) = follow(link)? {
                move_into_link_name_space(namespace.as_fd(), None).with_context(|| {
                    format!("cannot enter the container of JVM {pid}; attach as root, or from inside it")
                })?;
            }
        }
        let ((root, same_root), (_, same_mounts)) = (follow("root")?, follow("ns/mnt")?);
        if same_root && same_mounts {
            return Ok(Self { root: "/".into(), shown_root: "/".into() });
        }
        let shown_root = PathBuf::from(format!("/proc/{pid}/root"));
        if !geteuid().is_root() {
            return Ok(Self { root: shown_root.clone(), shown_root });
        }
        // SAFETY: only the root and the current folder are unshared, and no descriptor.
        (unsafe { unshare_unsafe(UnshareFlags::FS) })
            .and_then(|()| fchdir(&root))
            .and_then(|()| chroot("."))
            .with_context(|| format!("cannot enter the container of JVM {pid}; attach from inside it"))?;
        Ok(Self { root: "/".into(), shown_root })
    }

    /// What leads this thread to a path of the JVM's.
    pub fn path(&self, inner: impl AsRef<Path>) -> PathBuf {
        below(&self.root, inner.as_ref())
    }

    pub fn shown(&self, inner: &Path) -> PathBuf {
        below(&self.shown_root, inner)
    }
}

fn below(root: &Path, inner: &Path) -> PathBuf {
    root.join(inner.strip_prefix("/").unwrap_or(inner))
}

/// For work on folders that are open already, also after the JVM has ended.
pub fn as_user_of(jvm: &Jvm, work: impl FnOnce() + Send) -> Result<()> {
    on_own_thread(|| take_credentials(jvm).map(|()| work()))
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
}

/// The real user stays root, so the JVM's user can neither signal nor trace the thread.
fn take_credentials(jvm: &Jvm) -> Result<()> {
    let (user, group, pid) = (Uid::from_raw(jvm.user), Gid::from_raw(jvm.group), jvm.process.pid);
    if (user, group) == (geteuid(), getegid()) {
        return Ok(());
    }
    ensure!(
        geteuid().is_root(),
        "JVM {pid} runs under another group, {}: attach under it, or as root",
        jvm.group
    );
    let switch = || -> io::Result<()> {
        let groups: Vec<Gid> = match jvm.process.status() {
            Ok(status) => status.other_groups().map(Gid::from_raw).collect(),
            Err(_) => Vec::new(),
        };
        set_thread_groups(&groups)?;
        set_thread_res_gid(None, group, None)?;
        Ok(set_thread_res_uid(None, user, None)?)
    };
    switch().with_context(|| format!("cannot act as {}, the user of JVM {pid}", user_name(jvm.user)))
}

/// Root in a container has fewer capabilities than root outside. A change of user has dropped them already.
fn shed_capabilities(jvm: &Jvm) -> io::Result<()> {
    if jvm.user != 0 {
        return Ok(());
    }
    let mut ours = capabilities(None)?;
    ours.effective &= CapabilitySet::from_bits_retain(jvm.process.status()?.capabilities().unwrap_or(0));
    Ok(set_capabilities(None, ours)?)
}
