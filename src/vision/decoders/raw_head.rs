//! A YOLO whose graph was cut after its last convolutions: box distances, class logits and any extras for each level
//! or run of joined levels, and then any prototypes of masks.

use serde::{Deserialize, Serialize};

use super::evidence::Grid;
use super::{Decoder, Evidence, Extras, Task};
use crate::vision::abi::{Boxes, ExtraRule, Field, Level, MAX_LEVELS, Scores};
use crate::vision::{Recipe, Resize};

/// The note on a graph that was cut. It holds a [`Cut`] as JSON.
pub const HEAD_NOTE: &str = "jetlens.head";

/// What the part that was cut off did.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// How many pairs of anchor and class an end-to-end head kept. Other heads leave the choice to NMS.
    pub top: Option<u32>,
    pub extras: Option<ExtraRule>,
}

impl Cut {
    /// The names of one level's outputs.
    pub fn parts(&self) -> &'static [&'static str] {
        &["boxes", "scores", "extras"][..2 + usize::from(self.extras.is_some())]
    }

    fn task(&self) -> Task {
        match self.extras {
            None => Task::Detect,
            Some(ExtraRule::AsGiven) => Task::Segment,
            Some(ExtraRule::Points | ExtraRule::DoubledPoints) => Task::Pose,
            Some(ExtraRule::Angle | ExtraRule::SigmoidAngle) => Task::Obb,
        }
    }
}

impl Evidence<'_> {
    pub(super) fn cut(&self) -> Option<Cut> {
        serde_json::from_str(self.note(HEAD_NOTE)?).ok()
    }
}

pub(super) fn fit(evidence: &Evidence, cut: Cut) -> Option<Decoder> {
    let (parts, is_joined) = (cut.parts().len(), evidence.shape(0)?.len() == 2);
    let groups = evidence.outputs() / parts;
    let own_grid = |group| {
        let (cells, columns) = (evidence.columns(group * parts)?.anchors, *evidence.shape(group * parts)?.last()?);
        Some(Grid { stride: evidence.input.size[0].div_ceil(columns.max(1)).next_power_of_two(), columns, cells })
    };
    let anchors = |group| Some(evidence.columns(group * parts)?.anchors);
    let grids: Vec<_> = if is_joined {
        evidence.pyramid((0..groups).try_fold(0u32, |sum, group| sum.checked_add(anchors(group)?))?)?
    } else {
        (0..groups).map(own_grid).collect::<Option<_>>()?
    };
    let (bins, classes) = (evidence.columns(0)?.channels / 4, evidence.columns(1)?.channels);
    let spare = if cut.extras.is_some() { evidence.columns(2)?.channels } else { 0 };
    let (extras, values) = evidence.extras_for(cut.task(), Some(groups * parts), spare)?;
    if bins == 0 || grids.len() > MAX_LEVELS || evidence.task.is_some_and(|task| task != cut.task()) {
        return None;
    }
    let mut decoder = Decoder::new(0, classes, Boxes::GridDistances, Level::default(), Recipe::unit(Resize::Letterbox));
    let head = &mut decoder.head;
    (head.levels, head.bins, head.scores) = (grids.len() as u32, bins, Scores::Sigmoid);
    head.extra_rule = cut.extras.unwrap_or_default();
    if let Extras::Keypoints { values, .. } = extras {
        head.point_values = values as u32;
    }
    let (mut group, mut offset) = (0, 0);
    for (level, grid) in head.level.iter_mut().zip(grids) {
        *level = Level { first_anchor: head.anchors, columns: grid.columns, stride: grid.stride as f32, ..*level };
        let anchors = anchors(group)?;
        let fields = [(&mut level.boxes, 4 * bins), (&mut level.scores, classes), (&mut level.extras, values)];
        for (output, (field, channels)) in (group * parts..).take(parts).zip(fields) {
            let table = evidence.columns(output).filter(|it| (it.channels, it.anchors) == (channels, anchors))?;
            *field = Field { offset, ..table.at(0) };
        }
        let left = anchors.checked_sub(offset + grid.cells)?;
        (group, offset) = if left == 0 { (group + 1, 0) } else { (group, offset + grid.cells) };
        head.anchors += grid.cells;
    }
    if let Some(top) = cut.top {
        (head.every_class, head.capacity, decoder.needs_nms) = (1, top, false);
    }
    Some(decoder.with_extras(extras, values))
}
