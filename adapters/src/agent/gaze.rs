//! Turns one glance after another at a run into a look: adds its transcript, and times its changes.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use gc_core::{
    agent::{Look, Opening, Program, Screen, Trouble},
    config::Fingerprint,
};

use super::transcript::{Clues, Follower, reset_on_screen};
use crate::{launch::Whereabouts, runtime::Glance, screen::Reader, system::clock};

/// How long a screen must show the same before keys are meant for it. Claude Code draws a menu
/// some time before it takes keys.
const STEADY: Duration = Duration::from_millis(500);
/// When after its Enter a message that the transcript lacks is looked for in other conversations.
const OVERDUE: Range<Duration> = Duration::from_secs(3)..Duration::from_secs(12);
/// Progress after a pause of this length is news, since the agent may have counted as stuck.
const NEWSWORTHY_PAUSE: Duration = Duration::from_secs(5);

/// All that is kept from one glance at a run to the next.
pub(super) struct Gaze {
    reader: Arc<Reader>,
    transcript: Option<Follower>,
    clues: Clues,
    is_abroad: bool,
    /// The last text that it was given, and when its last input was.
    last_message: Option<(String, Instant)>,
    /// The digest of its screen and the length of its transcript, when they last changed.
    progress: Option<(Fingerprint, u64)>,
    /// Since when its screen has meant the same.
    same_since: Instant,
    look: Option<Look>,
}

impl Gaze {
    pub(super) fn new(opening: &Opening, reader: Arc<Reader>, place: Whereabouts) -> Self {
        let program = Program::of(&opening.launch.process);
        Self {
            transcript: program.zip(place.data_dir).map(|(it, dir)| Follower::new(it, dir)),
            clues: Clues {
                key: opening.key.clone(),
                work_dir: place.work_dir,
                heading: place.heading,
                started_at: opening.started_at,
                ..Clues::default()
            },
            is_abroad: place.is_abroad,
            reader,
            last_message: None,
            progress: None,
            same_since: Instant::now(),
            look: None,
        }
    }

    /// The latest look, and when that will be steady if nothing changes.
    pub(super) fn latest(&self) -> Option<(Look, Instant)> {
        Some((self.look.clone()?, self.same_since + STEADY))
    }

    /// Notes that its terminal has just been given input, which may be this text.
    pub(super) fn note_input(&mut self, text: Option<&str>) {
        let earlier = self.last_message.take().map(|(text, _)| text);
        self.last_message = text.map(String::from).or(earlier).map(|text| (text, Instant::now()));
        self.same_since = Instant::now();
        if let Some(look) = &mut self.look {
            look.is_steady = false;
        }
    }

    /// Takes in a glance, and says whether the controller should hear of the look that results.
    pub(super) fn take_in(&mut self, glance: &Glance) -> bool {
        let mut look = Look::default();
        let reading = glance.picture.as_ref().map(|picture| self.reader.read(picture));
        (self.clues.title, self.clues.pids) = (glance.title.clone(), glance.pids.clone());
        let is_overdue = |(_, at): &&(String, Instant)| OVERDUE.contains(&at.elapsed());
        self.clues.overdue =
            self.last_message.as_ref().filter(is_overdue).map(|(text, _)| text.clone());
        let tally = self.transcript.as_mut().and_then(|follower| follower.read(&self.clues));
        let content = reading.as_ref().map_or(Fingerprint::of_texts([]), |it| it.content);
        let progress = Some((content, tally.map_or(0, |tally| tally.rows)));
        let recorded_reset = tally.and_then(|tally| tally.resets_at);
        look.transcript = tally.map(|tally| tally.transcript.clone());
        (look.screen, look.trouble) = match reading {
            Some(reading) if glance.is_partial && !matches!(reading.screen, Screen::Menu(_)) => {
                (Screen::Missing, None)
            }
            Some(reading) => (reading.screen, reading.trouble),
            None if glance.has_terminal => (Screen::Unknown, None),
            None => (Screen::Missing, None),
        };
        (look.touched_at, look.is_scrolled) = (glance.touched_at, glance.is_scrolled);
        (look.is_missing, look.is_frozen) = (glance.is_missing, glance.is_frozen);
        (look.is_abroad, look.out_of_reach) = (self.is_abroad, glance.out_of_reach.clone());

        let (earlier, now) = (self.look.take(), clock::now());
        look.resets_at = match &look.trouble {
            Some(Trouble::Limited(words)) => recorded_reset.or_else(|| reset_on_screen(words, now)),
            _ => recorded_reset,
        };
        if earlier.as_ref().is_none_or(|earlier| earlier.scene() != look.scene()) {
            self.same_since = Instant::now();
        }
        look.is_steady = self.same_since.elapsed() >= STEADY;
        look.progressed_at = match &earlier {
            Some(earlier) => earlier.progressed_at,
            None => glance.output_at.unwrap_or(now),
        };
        let mut is_news = earlier.as_ref() != Some(&look);
        if earlier.is_some() && self.progress != progress {
            is_news |= now.since(look.progressed_at) >= NEWSWORTHY_PAUSE;
            look.progressed_at = now;
        }
        (self.progress, self.look) = (progress, Some(look));
        is_news
    }
}
