//! Zones and lines: what the settings say of them, and what tracks do there.

mod counter;
mod line;
mod zone;

use anyhow::Result;
pub use counter::Counter;
use serde::Deserialize;

use super::abi::Boxes;
use super::{Placement, Vision};
use crate::config::{FilterOptions, TrackingOptions};
use crate::limits::MAX_PLACES;
use crate::report::Place;
use crate::usage_error;

/// How far past a boundary an object must get before it counts as gone or across, as a share of its box's size.
const MARGIN: f32 = 0.15;
/// A smaller box jitters by as many pixels as one of this size.
const LEAST_SIDE_PIXELS: f32 = 20.0;

/// The point of a box that stands for its object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Anchor {
    /// The middle of the lower edge, where the object touches the ground.
    #[default]
    Bottom,
    /// For a camera that looks straight down.
    #[serde(alias = "center")]
    Centre,
}

impl Anchor {
    pub fn of(self, [left, top, right, bottom]: [f32; 4]) -> [f32; 2] {
        [(left + right) / 2.0, if self == Self::Bottom { bottom } else { (top + bottom) / 2.0 }]
    }
}

/// A zone or a line, as in the settings.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlaceSettings {
    pub name: String,
    /// May be left out when there is only one.
    pub camera: Option<String>,
    /// X and y, as fractions of the upright picture.
    pub points: Vec<[f32; 2]>,
    /// What is counted; everything if empty.
    #[serde(default)]
    pub labels: Vec<String>,
    #[serde(default)]
    pub anchor: Anchor,
    /// The seconds in a zone after which an object makes an event.
    pub dwell: Option<f32>,
}

/// A picture's size, and the corners of the region to which its boxes are clipped, in pixels.
#[derive(Clone, Copy)]
pub struct Field {
    size: [f32; 2],
    region: [[f32; 2]; 2],
}

impl Field {
    pub fn whole(size: [u32; 2]) -> Self {
        let size = size.map(|side| side as f32);
        Self { size, region: [[0.0; 2], size] }
    }

    pub fn of(placement: &Placement) -> Self {
        let region = [f32::MIN, f32::MAX].map(|far| placement.to_picture([far; 2]));
        Self { region, ..Self::whole(placement.picture) }
    }
}

/// A box as a place sees it, in pixels.
#[derive(Clone, Copy)]
struct Sighting {
    point: [f32; 2],
    /// The margin along x and y.
    margin: [f32; 2],
    picture: [f32; 2],
}

impl Sighting {
    fn new(bounds: [f32; 4], anchor: Anchor, Field { size: picture, region: [low, high] }: Field) -> Self {
        // A box that is cut off by the region's edge is within a zone or a line that runs up to that edge.
        let point = [0, 1].map(|axis| {
            let inset = (0.001 * picture[axis]).max(1.0);
            anchor.of(bounds)[axis].max(low[axis] + inset).min(high[axis] - inset)
        });
        let margin = [0, 1].map(|axis| MARGIN * (bounds[axis + 2] - bounds[axis]).max(LEAST_SIDE_PIXELS));
        Self { point, margin, picture }
    }

    /// From the object to a point of a place, in margins. This keeps straight lines straight, and sides as they are.
    fn towards(&self, fractions: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| (fractions[axis] * self.picture[axis] - self.point[axis]) / self.margin[axis])
    }
}

/// Every zone and line with the index of its camera, in the order of the catalog's lists.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub zones: Vec<(usize, PlaceSettings)>,
    pub lines: Vec<(usize, PlaceSettings)>,
}

impl Places {
    pub fn new(options: &TrackingOptions, cameras: &[&str]) -> Result<Self> {
        Ok(Self { zones: assign("zone", &options.zone, cameras)?, lines: assign("line", &options.line, cameras)? })
    }

    /// The zones and the lines, for the catalog.
    pub fn names(&self) -> [Vec<Place>; 2] {
        let name = |(camera, place): &(usize, PlaceSettings)| Place { camera: *camera, name: place.name.clone() };
        [&self.zones, &self.lines].map(|places| places.iter().map(name).collect())
    }

    /// One camera's zones and its lines, each with its index in the catalog.
    pub fn of(&self, camera: usize) -> [impl Iterator<Item = (usize, &PlaceSettings)>; 2] {
        [&self.zones, &self.lines].map(move |places| {
            places.iter().enumerate().filter_map(move |(index, (of, place))| (*of == camera).then_some((index, place)))
        })
    }
}

impl Vision {
    /// Refuses tracking that this model cannot serve.
    pub fn check_tracking(&self, options: &TrackingOptions, filter: &FilterOptions) -> Result<()> {
        if options.is_on() && self.decoder.head.boxes == Boxes::None {
            usage_error!("it is a classifier, and --track, zones and lines need a model that finds boxes");
        }
        for PlaceSettings { name, labels, .. } in options.zone.iter().chain(&options.line) {
            if let Some(unknown) = labels.iter().find(|label| !self.labels.contains(label)) {
                usage_error!("{name:?} counts {unknown:?}, but it has no such label; `jetlens inspect` lists them");
            }
            if let Some(unseen) = labels.iter().find(|label| !filter.only.is_empty() && !filter.only.contains(label)) {
                usage_error!("{name:?} counts {unseen:?}, which --only leaves out");
            }
        }
        Ok(())
    }
}

fn assign(kind: &str, places: &[PlaceSettings], cameras: &[&str]) -> Result<Vec<(usize, PlaceSettings)>> {
    if places.len() > MAX_PLACES {
        usage_error!("{} {kind}s are set, and the limit is {MAX_PLACES}", places.len());
    }
    let mut assigned: Vec<(usize, PlaceSettings)> = Vec::new();
    for place in places {
        let name = &place.name;
        let camera = match &place.camera {
            Some(camera) => cameras.iter().position(|known| known == camera),
            None => (cameras.len() == 1).then_some(0),
        };
        let Some(camera) = camera else {
            usage_error!("the `camera` of {kind} {name:?} must be one of {cameras:?}");
        };
        if assigned.iter().any(|(other_camera, other)| (*other_camera, &other.name) == (camera, name)) {
            usage_error!("two {kind}s of camera {} are named {name:?}; give each a name of its own", cameras[camera]);
        }
        assigned.push((camera, place.clone()));
    }
    Ok(assigned)
}
