defaults:
  - common
  - _self_
  - optional local: default

problem: cantilever # a 2D problem file to start from, or the name of a classic, such as bridge
model: ${oc.select:model_path,null} # your own model file, checkpoint or run's folder, or a list of them, to show beside SIMP
port: 8642 # on 127.0.0.1; 0 takes a free one
browser: true # open the page
