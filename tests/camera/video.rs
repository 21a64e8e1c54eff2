//! Video files and users' own pipelines.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use jetlens::camera::{ColourMatrix, ColourRange, PixelFormat};

use crate::common::{data, fail, jetlens, json_lines, succeed};
use crate::make::{ffmpeg, synthetic_video};
use crate::service::{BUILT_IN, results};
use crate::support::{difference, failure, next, open, play};

pub const VIDEOS: [&str; 3] = ["bottle-detection.mp4", "car-detection.mp4", "one-by-one-person-detection.mp4"];

#[test]
#[ignore = "needs the test data, ffmpeg and GStreamer"]
fn footage_has_the_pixels_and_times_that_ffmpeg_finds() {
    let folder = tempfile::tempdir().unwrap();
    let y4m = folder.path().join("clip.y4m");
    for video in VIDEOS.map(|name| data("videos").join(name)) {
        ffmpeg(&["-i", video.to_str().unwrap(), "-frames:v", "12"], &y4m);
        let mut source = open(&video).unwrap().source;
        assert!(!source.is_live());
        for expected in play(&y4m).unwrap() {
            let shot = next(&mut *source).unwrap().unwrap();
            assert_eq!((shot.frame.layout, shot.frame.number), (expected.frame.layout, expected.frame.number));
            assert!(shot.frame.source_time_us.abs_diff(expected.frame.source_time_us) <= 1);
            assert!(shot.pixels == expected.pixels, "{video:?}, frame {}", shot.frame.number);
        }
    }
}

#[test]
#[ignore = "needs the test data, ffmpeg and GStreamer"]
fn three_videos_at_once_each_give_the_results_that_they_give_alone() {
    let folder = tempfile::tempdir().unwrap();
    let clips = VIDEOS.map(|name| {
        let (video, clip) = (data("videos").join(name), folder.path().join(name));
        ffmpeg(&["-ss", "6", "-i", video.to_str().unwrap(), "-frames:v", "4", "-preset", "ultrafast"], &clip);
        format!("name={name},source={}", clip.display())
    });
    let model = data("models/yolox_nano.onnx");
    let options = ["--decoder", "yolox", "--score", "0.05"];
    let together = results(&model, &clips.each_ref().map(String::as_str), &options);
    for (clip, name) in clips.iter().zip(VIDEOS) {
        let alone = results(&model, &[clip], &options);
        let its_own: Vec<_> = together.iter().filter(|result| result["camera"] == name).collect();
        assert_eq!((alone.len(), its_own.len()), (4, 4));
        assert!(alone[0]["objects"][0].is_object(), "{name}");
        assert!(its_own.iter().zip(alone).all(|(one, other)| one["objects"] == other["objects"]), "{name}");
    }
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn videos_as_people_have_them_show_the_same_picture() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    synthetic_video(&at("plain.y4m"), &[]);
    let expected = play(at("plain.y4m")).unwrap();
    synthetic_video(&at("sideways.mp4"), &["-vf", "transpose=clock", "-crf", "5"]);
    ffmpeg(&["-i", at("sideways.mp4").to_str().unwrap(), "-c", "copy", "-metadata:s:v", "rotate=90"], &at("phone.MOV"));
    let injection = "Été \" ! fakesink name=\"x.mkv";
    synthetic_video(&at(injection), &["-f", "lavfi", "-i", "sine", "-shortest", "-crf", "5"]);
    synthetic_video(&at("deep.mp4"), &["-pix_fmt", "yuv420p10le", "-crf", "5"]);
    synthetic_video(&at("recorder.ts"), &["-c:v", "libx264", "-crf", "5"]);
    for name in ["phone.MOV", injection, "deep.mp4", "recorder.ts"] {
        let shots = play(at(name)).unwrap();
        assert_eq!((shots.len(), shots[0].size()), (expected.len(), expected[0].size()), "{name}");
        let (_, mean) = difference(&shots[4].samples(), &expected[4].samples());
        assert!(mean < 1.5, "{name}: {mean}");
    }
    synthetic_video(&at("webcam.avi"), &["-c:v", "mjpeg"]);
    let layout = play(at("webcam.avi")).unwrap()[0].frame.layout;
    assert_eq!((layout.matrix, layout.range), (ColourMatrix::Bt601, ColourRange::Full));
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn a_video_keeps_its_range_however_fully_it_is_tagged() {
    let folder = tempfile::tempdir().unwrap();
    let all = "-colorspace bt709 -color_primaries bt709 -color_trc bt709";
    for (tags, matrix) in
        [("", None), ("-colorspace bt470bg", Some(ColourMatrix::Bt601)), (all, Some(ColourMatrix::Bt709))]
    {
        for (format, range) in [("yuvj420p", ColourRange::Full), ("yuv420p", ColourRange::Limited)] {
            for video in ["clip.mp4", "clip.mkv"].map(|name| folder.path().join(name)) {
                let options = format!("-f lavfi -i color=red:s=1280x720 -frames:v 1 -pix_fmt {format} {tags}");
                ffmpeg(&options.split_whitespace().collect::<Vec<_>>(), &video);
                let layout = play(&video).unwrap()[0].frame.layout;
                assert_eq!((layout.range, layout.matrix), (range, matrix.unwrap_or(layout.matrix)), "{video:?} {tags}");
            }
        }
    }
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn what_is_no_video_is_named_before_the_run_starts() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    synthetic_video(&at("cut.mp4"), &[]);
    fs::write(at("cut.mp4"), &fs::read(at("cut.mp4")).unwrap()[..2000]).unwrap();
    fs::write(at("letter.mp4"), "Dear reader, this is no video at all.\n".repeat(9)).unwrap();
    ffmpeg(&["-f", "lavfi", "-i", "sine=d=1"], &at("sound.mp4"));
    synthetic_video(&at("moving.gif"), &[]);
    assert!(failure(at("moving.gif")).contains("save the GIF as"));
    for (name, cause) in [("cut.mp4", "no playable streams"), ("letter.mp4", "text file"), ("sound.mp4", "no video")] {
        assert!(open(at(name)).is_err(), "{name}");
        let message = failure(at(name));
        assert!(message.contains(&format!("{name} does not play as video: ")) && message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn a_cut_recording_gives_its_frames_and_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let video = folder.path().join("clip.mkv");
    synthetic_video(&video, &["-vf", "setpts=50*PTS", "-r", "0.5", "-frames:v", "5", "-c:v", "mjpeg"]);
    let whole = fs::read(&video).unwrap();
    for (bytes, frames) in [(whole.len(), 5), (whole.len() * 3 / 4, 3)] {
        fs::write(&video, &whole[..bytes]).unwrap();
        let output = succeed(jetlens().args(["run", "--backend", "cpu", "--model", BUILT_IN, "--camera"]).arg(&video));
        let log = String::from_utf8_lossy(&output.stderr);
        assert_eq!((json_lines(&output.stdout).len(), log.contains("cut short")), (frames, frames < 5), "{log}");
    }
}

#[test]
#[ignore = "needs GStreamer"]
fn a_pipeline_with_an_end_is_a_file_and_may_not_stall() {
    for (count, is_live) in [("num_buffers=2", false), ("num-buffers = 2", false), ("num-buffers=-1", true)] {
        assert_eq!(open(format!("gst://videotestsrc {count}")).unwrap().source.is_live(), is_live, "{count}");
    }
    let mut source =
        open("gst://videotestsrc num-buffers=2 ! video/x-raw,framerate=1/600 ! identity sync=true").unwrap().source;
    let mut pixels = Vec::new();
    let error = std::iter::repeat_with(|| source.read(&mut pixels)).take(1000).find_map(Result::err).unwrap();
    assert!(format!("{error:#}").contains("stalled after 1 frames"), "{error:#}");
}

#[test]
#[ignore = "needs GStreamer"]
fn a_pipeline_keeps_its_format_strides_and_colorimetry() {
    let caps = "video/x-raw,width=61,height=33";
    let red = |rest: &str| play(format!("gst://videotestsrc pattern=red num-buffers=3 ! {rest}")).unwrap();
    for (fields, format, matrix, range, stride, samples) in [
        ("NV12,colorimetry=bt709", PixelFormat::Nv12, ColourMatrix::Bt709, ColourRange::Limited, 64, [63, 102, 240]),
        ("I420,colorimetry=bt601", PixelFormat::I420, ColourMatrix::Bt601, ColourRange::Limited, 64, [81, 90, 240]),
        ("YUY2,colorimetry=bt601", PixelFormat::Yuyv, ColourMatrix::Bt601, ColourRange::Limited, 124, [81, 90, 240]),
        ("BGR", PixelFormat::Bgr, ColourMatrix::Bt601, ColourRange::Full, 184, [255, 0, 0]),
    ] {
        let shots = red(&format!("{caps},format={fields}"));
        let layout = shots[2].frame.layout;
        assert_eq!(
            (layout.format, layout.matrix, layout.range, layout.planes[0].stride),
            (format, matrix, range, stride)
        );
        assert_eq!([shots[2].at(0, 0), shots[2].at(59, 32)], [samples; 2], "{fields}");
    }
    let as_for_opencv = red(&format!("'{caps}, format=(string)BGRx' ! appsink drop=1"));
    assert_eq!((as_for_opencv.len(), as_for_opencv[0].at(60, 32)), (3, [255, 0, 0]));
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn a_missing_plugin_is_named_with_its_package() {
    let folder = tempfile::tempdir().unwrap();
    let video = folder.path().join("clip.mp4");
    synthetic_video(&video, &[]);
    let plugins = "coreelements:typefindfunctions:playback:app:videoconvert:videoconvertscale:videofilter:isomp4";
    for (camera, code, cause) in [
        (video.to_str().unwrap(), 1, "a decoder for H.264; install gstreamer1.0-libav"),
        ("rtsp://127.0.0.1:1/main", 1, "lacks rtspsrc; install gstreamer1.0-plugins-good"),
        ("csi://0", 1, "lacks nvarguscamerasrc; install nvidia-l4t-gstreamer"),
        ("gst://fakesrc ! h264parse", 1, "lacks h264parse; install gstreamer1.0-plugins-bad"),
        ("gst://fakesrc colour=red", 2, "no property \"colour\""),
    ] {
        let mut command = jetlens();
        command
            .env("GST_PLUGIN_LOADING_WHITELIST", plugins.replace(':', ","))
            .env("GST_REGISTRY", folder.path().join("registry"));
        let message = fail(command.args(["run", "--model", BUILT_IN, "--camera", camera]), code);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn mjpeg_over_http_is_timed_by_its_arrival() {
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("frame.jpg");
    ffmpeg(&["-f", "lavfi", "-i", "testsrc=size=64x48", "-frames:v", "1"], &picture);
    let (jpeg, server) = (fs::read(picture).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || -> std::io::Result<()> {
        let mut client = server.accept()?.0;
        client.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")?;
        loop {
            write!(client, "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n", jpeg.len())?;
            client.write_all(&[&jpeg[..], b"\r\n"].concat())?;
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    let mut source =
        open(format!("gst://souphttpsrc location=http://{address} ! multipartdemux ! jpegdec")).unwrap().source;
    let [first, .., last] = [(); 6].map(|()| next(&mut *source).unwrap().unwrap().frame);
    let waited_us = (last.captured - first.captured).as_micros() as u64;
    assert!((last.source_time_us - first.source_time_us).abs_diff(waited_us) < 100, "{first:?} to {last:?}");
}

#[test]
#[ignore = "needs GStreamer"]
fn pipelines_that_never_stop_end_the_run() {
    let cameras = ["--camera=gst://videotestsrc is-live=true ! identity sleep-time=4000000000"; 16];
    let message = fail(jetlens().args(["run", "--backend", "cpu", "--model", BUILT_IN]).args(cameras), 1);
    assert!(message.contains("16 GStreamer pipelines do not stop"), "{message}");
}
