"""What pictures are built from: a canvas, measured text, and the geometry of trees and surfaces."""
