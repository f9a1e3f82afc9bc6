package fs

// GPUs are the devices that gpu/ shows.
type GPUs any

func gpuDir(GPUs) *Node { return dir("gpu") }
