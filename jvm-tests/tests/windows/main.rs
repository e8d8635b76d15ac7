//! The Windows build, on a Windows JDK under Wine. `scripts/setup/test-windows` installs both.

mod command;
mod files;
mod modes;
mod wine;
