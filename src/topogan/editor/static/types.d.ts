/** A coordinate, or a range of them. */
type Span = number | number[];
type Section = "supports" | "loads" | "solid" | "empty";
type Tool = "move" | Section | "erase";

/** An entry of a problem file, such as a support. */
type Entry = Record<string, any>;

/** A problem file's content. It is never changed in place. */
interface ProblemDocument {
  width: number;
  height: number;
  supports: Entry[];
  loads: Entry[];
  [key: string]: any;
}

/** What a reload keeps: the problem, and the designer of each panel. */
interface Drawing {
  document: ProblemDocument;
  designers: string[];
}

interface Grid {
  columns: number;
  rows: number;
  side: number;
  origin: number[];
}

/** Points and boxes count nodes from the bottom left. A line or a point is a flat box. */
type Point = { x: number; y: number };
type Box = { left: number; right: number; bottom: number; top: number };
type Item = { section: Section; index: number };

/** The map between nodes and a panel's pixels. */
interface Frame {
  grid: Grid;
  scale: number;
  left: number;
  top: number;
}

interface Choices {
  designers: string[];
  classics: string[];
  formats: string[];
  max_elements: number;
}

/** The reply for one panel, with what was asked. `views.py` describes its parts. */
interface Answer {
  document: ProblemDocument;
  designer: string;
  stage: number;
  moving: boolean;
  loadCase: number | null;
  final?: boolean;
  error?: string;
  problem?: { regions: string; nodes: string };
  design?: {
    material: string;
    objective: string;
    value: number | null;
    volume: number;
    warnings: string[];
    label: string;
    seconds: number;
  };
  fields?: {
    stress: string;
    name: string;
    displacement: string | null;
    figures: string[];
    note: string;
  };
}

/** The page or the notebook: it carries requests to Python, and keeps the drawing. */
interface Host {
  request(message: object): Promise<any>;
  restore(start: Drawing): Drawing;
  keep(drawing: Drawing): void;
}

interface VirtualNode {
  tag: string;
  attributes: Record<string, any>;
  children: (VirtualNode | string)[];
}

/** The modules' text by file name, which `widget.py` puts in front of `linker.js`. */
declare const SOURCES: Record<string, string>;
