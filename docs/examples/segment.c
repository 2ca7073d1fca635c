/* cc segment.c -ltensorflow -o segment
 * ./segment VERSION_FOLDER INPUT OUTPUT HEIGHT WIDTH < pixels.rgb
 *
 * INPUT and OUTPUT are operations: the names under tensors.serving_default in
 * assets.extra/glomkeras.json, without ":0". The pixels are raw RGB at the model's scale.
 */
#include <stdio.h>
#include <stdlib.h>
#include <tensorflow/c/c_api.h>

static void require(int holds, const char *otherwise) {
  if (!holds) {
    fprintf(stderr, "%s\n", otherwise);
    exit(1);
  }
}

int main(int argc, char **argv) {
  require(argc == 6, "Usage: segment VERSION_FOLDER INPUT OUTPUT HEIGHT WIDTH < pixels.rgb");
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  const char *tag = "serve";
  TF_Session *session =
      TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  require(TF_GetCode(status) == TF_OK, TF_Message(status));

  TF_Output input = {TF_GraphOperationByName(graph, argv[2]), 0};
  TF_Output output = {TF_GraphOperationByName(graph, argv[3]), 0};
  require(input.oper && output.oper, "The model has no such operations.");
  int64_t shape[] = {1, atoi(argv[4]), atoi(argv[5]), 3};
  size_t pixels = shape[1] * shape[2], found = 0;
  TF_Tensor *image = TF_AllocateTensor(TF_UINT8, shape, 4, 3 * pixels), *answer = NULL;
  require(fread(TF_TensorData(image), 3, pixels, stdin) == pixels, "Too few pixels came.");

  TF_SessionRun(session, NULL, &input, &image, 1, &output, &answer, 1, NULL, 0, NULL, status);
  require(TF_GetCode(status) == TF_OK, TF_Message(status));
  const float *probability = TF_TensorData(answer);
  for (size_t i = 0; i < pixels; i++) found += probability[i] > 0.5f;
  printf("%.4f of the picture is glomerulus\n", (double)found / pixels);

  TF_DeleteTensor(answer);
  TF_DeleteTensor(image);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
