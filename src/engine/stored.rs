//! Takes a model's engine from the store, having it built or verified first where that is needed.

use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::libraries::{may_be_the_librarys, newest_that_works};
use super::platform::platform_id;
use super::setback::Setback;
use super::store::{Entry, Store, id_of};
use super::{Key, LoadedModel, Order, Runner, worker};
use crate::backend::cuda::{Gpu, GpuInfo};
use crate::backend::tensorrt::{self, Library, StoredPlan};
use crate::plan::{Precision, Version};

/// One model, one library and one store.
struct Lookup<'a> {
    order: &'a Order,
    store: &'a Store,
    library: &'static Library,
    target: Version,
    gpu: Option<&'a GpuInfo>,
    id: String,
}

pub fn load(order: &Order, gpu: &GpuInfo) -> Result<LoadedModel> {
    with_lookup(order, Some(gpu), |lookup| {
        let entry = match lookup.ready() {
            Some(entry) => entry,
            None => lookup.build_unless_hopeless(false)?,
        };
        lookup.start(entry).or_else(|error| {
            log::warn!("the stored engine does not start, so it is checked again: {error:#}");
            lookup.start(lookup.build_unless_hopeless(true)?)
        })
    })
}

/// Gets the entry ready without loading it.
pub fn prepare(order: &Order, gpu: Option<&GpuInfo>) -> Result<Entry> {
    with_lookup(order, gpu, |lookup| {
        let ready = lookup.ready().inspect(|entry| lookup.store.mark_used(entry));
        ready.map_or_else(|| lookup.build(false), Ok)
    })
}

fn with_lookup<T>(order: &Order, gpu: Option<&GpuInfo>, attempt: impl Fn(&Lookup) -> Result<T>) -> Result<T> {
    let store = &Store::open(&order.options.store)?;
    let digest = order.snapshot()?.digest();
    newest_that_works(&order.options, |library, target| {
        // A plain plan is for other programs, in which it would then not load.
        library.insist_on_fp32(order.precision() == Some(Precision::Fp32) && !order.request.build.unchanged);
        let id = Key::new(order, digest, (library.version(), target), gpu)?.id();
        let lookup = Lookup { order, store, library, target, gpu, id };
        attempt(&lookup).inspect(|_| store.keep_usage(&lookup.id, &order.usage()))
    })
}

impl Lookup<'_> {
    fn ready(&self) -> Option<Entry> {
        let entry = self.store.entry(&self.id).inspect_err(|error| log::warn!("{error:#}")).ok()??;
        self.gpu.is_none_or(|gpu| self.store.approval(&entry, &platform_id(gpu)).is_some()).then_some(entry)
    }

    /// A build that failed must not be repeated at every start, least of all while an older library serves.
    fn build_unless_hopeless(&self, distrust: bool) -> Result<Entry> {
        let id = id_of(&("failure", &self.id, self.gpu.map(platform_id)));
        let mut older = Library::installed().skip_while(|found| found.name != self.library.name()).skip(1);
        let earlier: Option<Setback> = self.store.cache(&id).and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some(setback) = &earlier
            && (setback.holds(SystemTime::now())
                || older.any(|found| found.library.is_ok_and(|library| self.store.last_served_by(library.version()))))
        {
            bail!("it failed before (`jetlens build` tries again): {}", setback.reason);
        }
        let started = Instant::now();
        self.build(distrust).inspect_err(|error| {
            if may_be_the_librarys(error) {
                let setback = Setback::after(earlier, format!("{error:#}"), started.elapsed(), SystemTime::now());
                self.store.keep_cache(&id, &serde_json::to_vec(&setback).unwrap_or_default());
            }
        })
    }

    fn build(&self, distrust: bool) -> Result<Entry> {
        let version = self.library.version();
        ensure!(
            version.rtx || self.gpu.is_some(),
            "{version} needs an NVIDIA GPU to build an engine, and there is none"
        );
        // The model may have been replaced in the meantime, so the entry is the one that the worker names.
        let id = worker::run(self.order, self.library, self.target, distrust)?;
        let entry = self.store.entry(&id)?.context("the new engine was removed from the store")?;
        let built_with = entry.header.library;
        ensure!(built_with == version, "{version} was replaced by {built_with} just now: start again");
        Ok(entry)
    }

    fn start(&self, entry: Entry) -> Result<LoadedModel> {
        let gpu = Gpu::open()?.context("the GPU is gone")?;
        let approval = self.store.approval(&entry, &platform_id(gpu.info())).context("the engine is not verified")?;
        let caches: Vec<_> = approval.runtime_caches().collect();
        let runner = start(self.library, &gpu, &entry.header, entry.plans(), &caches)
            .with_context(|| format!("the engine for {}", self.order.model))?;
        self.store.mark_served(&entry);
        entry.header.notices().for_each(|notice| log::info!("{notice}"));
        Ok(LoadedModel {
            max_batch: runner.max_batch(),
            runner: Runner::TensorRt(runner),
            description: format!("{}, {}, engine {}", gpu.info().name, entry.header, entry.short_id()),
            signature: self.order.with_plans_names(entry.header.signature),
        })
    }
}

/// Loads an entry's plans, with as many of their runtime caches as there are.
pub fn start<'a>(
    library: &Library,
    gpu: &Gpu,
    header: &super::store::EntryHeader,
    plans: impl Iterator<Item = &'a [u8]>,
    runtime_caches: &[&[u8]],
) -> Result<tensorrt::Runner> {
    let stored = |(index, (plan, &batch))| StoredPlan {
        batch,
        plan,
        runtime_cache: runtime_caches.get(index).copied().unwrap_or_default(),
    };
    let plans: Vec<_> = plans.zip(&header.batches).enumerate().map(stored).collect();
    library.load(gpu, &plans, &header.signature, &header.port_names, header.dla_core)
}
