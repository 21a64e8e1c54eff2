//! What follows a YOLO's box and scores: mask coefficients, keypoints or an angle.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::Evidence;
use crate::vision::abi::{MAX_COEFFICIENTS, Prototypes};
use crate::vision::labels;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Detect,
    Segment,
    Pose,
    Obb,
}

#[derive(Clone, Copy, Debug)]
pub enum Extras {
    None,
    Mask(Prototypes),
    /// Each has x and y, and a score if there are three `values`.
    Keypoints {
        count: usize,
        values: usize,
    },
    /// In radians, about the box's centre.
    Angle,
}

impl Evidence<'_> {
    /// The extras, and how many values they take. `spare` is the most that they could.
    pub(super) fn extras(&self, spare: u32) -> Option<(Extras, u32)> {
        let prototypes = (0..self.outputs()).find(|&output| self.shape(output).is_some_and(|shape| shape.len() == 3));
        let task = match (self.task, self.note("task")) {
            (Some(task), _) => task,
            (None, Some(task)) => Task::from_str(task, true).ok()?,
            (None, None) if prototypes.is_some() && self.outputs() == 2 => Task::Segment,
            (None, None) => Task::Detect,
        };
        self.extras_for(task, prototypes, spare)
    }

    /// `prototypes` is the output that holds them, if the task has any.
    pub(super) fn extras_for(&self, task: Task, prototypes: Option<usize>, spare: u32) -> Option<(Extras, u32)> {
        let (extras, values) = match task {
            Task::Detect => (Extras::None, 0),
            Task::Obb => (Extras::Angle, 1),
            Task::Segment => {
                let (table, shape) = (self.columns(prototypes?)?, self.shape(prototypes?)?);
                let prototypes = Prototypes { field: table.at(0), size: [shape[2], shape[1]] };
                (Extras::Mask(prototypes), Some(table.channels).filter(|&n| n as usize <= MAX_COEFFICIENTS)?)
            }
            Task::Pose => {
                let (count, values) = self.keypoint_shape().or((spare >= 3).then_some((spare / 3, 3)))?;
                (Extras::Keypoints { count: count as usize, values: values as usize }, count.checked_mul(values)?)
            }
        };
        (values <= spare).then_some((extras, values))
    }

    /// As [`Self::extras`], for `channels` that hold the class scores first. Also gives the number of classes.
    pub(super) fn classes_and_extras(&self, channels: u32) -> Option<(u32, Extras, u32)> {
        // Only a pose model with no metadata needs the labels to tell where its classes end.
        let by_labels = self.task == Some(Task::Pose) && self.keypoint_shape().is_none();
        let (extras, values) = self.extras(channels.checked_sub(self.labels.filter(|_| by_labels).unwrap_or(1))?)?;
        Some((channels - values, extras, values))
    }

    fn keypoint_shape(&self) -> Option<(u32, u32)> {
        let sizes = labels::parse_metadata(self.note("kpt_shape")?)?;
        Some((sizes.first()?.parse().ok()?, sizes.get(1)?.parse().ok().filter(|values| (2..=3).contains(values))?))
    }
}
