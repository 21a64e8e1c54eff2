//! Board profiles, doctor, the settings check and what systemd is told. The package is proved by `tools/test-board`.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod profiles;
mod scripts;
mod service;
mod trees;
