//! The manual: its links, and the commands of its guides. The guide for Spark is tested in `../hadoop`.

mod guides;
mod links;
mod page;
