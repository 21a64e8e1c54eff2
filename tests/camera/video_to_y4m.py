"""Writes every tenth frame of a video as Y4M. A GPU host has OpenCV more often than ffmpeg."""

import sys

import cv2

video = cv2.VideoCapture(sys.argv[1])
width, height = (int(video.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
with open(sys.argv[2], "wb") as y4m:
    y4m.write(f"YUV4MPEG2 W{width} H{height} F3:1 C420\n".encode())
    while all(video.grab() for _ in range(10)):
        y4m.write(b"FRAME\n" + cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2YUV_I420).tobytes())
