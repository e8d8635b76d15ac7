//! `report`, `merge`, `convert`, `run` and `agent`, used as from a shell.

mod archives;
mod exports;
mod findings;
mod fixtures;
mod flight_recordings;
mod imports;
mod job;
mod launch;
mod once;
mod output;
mod peers;
mod periods;
mod report;
mod round_trip;
mod selectors;
mod spark;
mod wrappings;
