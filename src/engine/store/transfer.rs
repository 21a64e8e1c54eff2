//! Moves an entry with its approvals, usage and caches from one board to others.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::container::{self, Container};
use super::entry::SHORT_ID_CHARS;
use super::inventory::id_in;
use super::{CACHE, ENTRY, Entry, Store, USAGE, Usage, create, files, id_of};
use crate::usage_error;

/// Each section is a whole file of the store.
#[derive(Serialize, Deserialize)]
struct BundleHeader {
    /// The entry comes last, so that it never appears without the rest.
    files: Vec<String>,
}

impl Store {
    /// The entry with this id or start of one, or the one used last for a model of this name. `run`'s go first.
    pub fn find(&self, wanted: &str) -> Result<Entry> {
        let name = Path::new(wanted).file_name().unwrap_or_default();
        let (by_id, others): (Vec<_>, Vec<_>) =
            self.list()?.into_iter().partition(|listed| listed.id.starts_with(wanted));
        if by_id.len() > 1 {
            usage_error!("{} engines have an id that starts with `{wanted}`: give more of it", by_id.len());
        }
        let by_name =
            others.into_iter().filter(|listed| listed.entry.as_ref().is_ok_and(|it| *it.header.model == *name));
        let by_name = by_name.min_by_key(|listed| !listed.entry.as_ref().is_ok_and(|it| it.header.key.is_for_run()));
        match by_id.into_iter().chain(by_name).next() {
            Some(listed) => listed.entry,
            None => usage_error!("{} holds no engine `{wanted}`; `jetlens engines` lists them", self.folder.display()),
        }
    }

    pub fn export(&self, entry: &Entry, path: &Path) -> Result<()> {
        if container::map(path).is_ok_and(|old| !old.is_empty() && !old.starts_with(container::MAGIC)) {
            usage_error!("{} exists and is no exported engine: give another name", path.display());
        }
        let id = entry.id();
        let group = self.groups()?.into_iter().find(|group| group.id == id).context("the engine was just pruned")?;
        let approvals = group.approvals(entry);
        let names =
            approvals.iter().flat_map(|(_, approval)| &approval.header.caches).map(|id| format!("{id}.{CACHE}"));
        let names = names.filter(|name| id_in(name).is_some()).chain([format!("{id}.{USAGE}")]);
        let extras: Vec<_> =
            names.filter_map(|name| Some((Container::open(&self.folder.join(&name)).ok()?, name))).collect();

        let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (files, sections): (Vec<_>, Vec<_>) = (extras.iter().map(|(file, name)| (name.clone(), file.bytes())))
            .chain(approvals.iter().map(|(path, approval)| (name_of(path), approval.container.bytes())))
            .chain([(format!("{id}.{ENTRY}"), entry.container.bytes())])
            .unzip();
        files::replace(path, |file| container::write(file, &BundleHeader { files }, &sections))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn import(&self, path: &Path) -> Result<Entry> {
        let read = || {
            let bundle = Container::open(path)?;
            let BundleHeader { files } = bundle.header()?;
            let known = files.len() == bundle.sections().len() && files.iter().all(|name| id_in(name).is_some());
            ensure!(known, "it names files that no store has");
            let id =
                files.last().and_then(|name| name.strip_suffix(&format!(".{ENTRY}"))).context("it has no entry")?;
            Ok((id.to_owned(), files, bundle))
        };
        let (id, files, bundle) = read().with_context(|| format!("{} is no exported engine", path.display()))?;
        let _lock = self.lock(&id, || log::info!("waiting for another process, which builds this engine"))?;
        files.iter().zip(bundle.sections()).try_for_each(|(name, bytes)| self.write_bytes(name, bytes))?;
        self.prune(Some(&id))?;
        self.entry(&id)?.context("the engine was just pruned")
    }

    /// The text of a settings file under which `run` takes this entry. Its labels are written beside the store, where
    /// no pruning reaches them.
    pub fn unpack_settings(&self, entry: &Entry) -> Result<String> {
        let Usage { mut options, labels } = self.usage(&entry.id()).unwrap_or_default();
        if let Some(names) = labels {
            let folder = std::path::absolute(self.folder.with_file_name("labels"))?;
            let path = folder.join(format!("{}.txt", &id_of(&names)[..SHORT_ID_CHARS]));
            let write = |file: &mut File| writeln!(file, "{}", names.join("\n"));
            create(&folder)
                .and_then(|()| files::replace(&path, write))
                .with_context(|| format!("cannot write {}", path.display()))?;
            options.insert("labels".to_owned(), path.display().to_string().into());
        }
        Ok(toml::to_string(&options)?)
    }
}
