//! `jit=`: names of generated code, for system profilers.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
pub use linux::new;

#[cfg(not(target_os = "linux"))]
pub fn new(
    _: &'static crate::context::Context,
    _: &mut hprofrs_model::Run,
) -> Result<&'static dyn super::Source, String> {
    Err(format!("jit= needs Linux, and this is {}", crate::os::NAME))
}
